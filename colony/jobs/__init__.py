"""An agent's turn and a sensor run: plain data in and out, here or on another machine."""
