"""Keys, their fields, and the memory that holds their state."""
