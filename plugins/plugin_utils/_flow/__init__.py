"""The steps that carry out a plan, and all that talks to Ansible."""
