"""What the collection keeps on a node: its journal, its lock and its stored installers."""
