"""What each reading command says: its JSON model, and its document for people."""
