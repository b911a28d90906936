"""`auto`: three experts on a memory of each class, combined by a class-balanced stacker."""
