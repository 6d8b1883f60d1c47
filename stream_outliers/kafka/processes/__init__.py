"""Starting, reloading, supervising and stopping daemons."""
