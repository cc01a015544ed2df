"""The four requirements as plain functions over arrays, and the statistics that go with them."""
