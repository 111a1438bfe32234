"""Times Winnow against other runtimes. Start it with run.sh."""
