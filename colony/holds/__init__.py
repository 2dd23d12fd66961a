"""Finds what a change may do only with a second opinion, such as removing a test."""
