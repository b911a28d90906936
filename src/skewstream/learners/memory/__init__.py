"""`auto`: four experts, most of them on a memory of each class, whose opinions are stacked."""
