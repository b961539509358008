"""What a call must look up: decisions, keys and receipts. They are in memory, or in the store."""
