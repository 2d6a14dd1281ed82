"""node_health_info and stack_info. Each reads one host within one task, and uses neither the store nor a lock."""
