"""recover.yml: resets or reboots a faulty node, and returns it to service or keeps it out."""
