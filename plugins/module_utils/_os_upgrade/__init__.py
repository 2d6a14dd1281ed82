"""What an upgrade to the next OS release needs beside its packages: the way back, and the checks around it."""
