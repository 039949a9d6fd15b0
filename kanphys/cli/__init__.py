"""The command line, made from the commands in `kanphys.tasks`."""
