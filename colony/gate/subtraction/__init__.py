"""No green by subtraction: finds what a change takes away from the tests."""
