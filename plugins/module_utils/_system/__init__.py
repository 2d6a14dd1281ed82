"""The node's operating system: commands, files, long jobs, deadlines, and what is using the host."""
