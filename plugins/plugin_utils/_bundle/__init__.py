"""An offline bundle as data: its manifest, reading it from its server, and the names of images."""
