"""From verdicts to incidents, and the alerts that tell of them."""
