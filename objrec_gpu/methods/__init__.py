"""Recognition methods: one folder each, behind the contract in `contract.py`."""
