"""Getting each alert to the alerts topic, once and in order."""
