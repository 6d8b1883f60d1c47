"""The real command, as if its missing topics had been deleted just after it last looked."""

from stream_outliers.cli.main import main
from stream_outliers.kafka.reading.progress import Progress

if __name__ == "__main__":
    Progress.existing = lambda progress, topics: topics
    main()
