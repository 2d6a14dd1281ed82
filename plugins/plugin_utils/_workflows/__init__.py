"""What each playbook does: its policy for the shared flow, and the steps that are its own."""
