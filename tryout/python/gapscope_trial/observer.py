"""What instrumented code calls. start.py puts the observer's methods here.

It is a module, since torch.compile can follow a call into one, and pickle refers to one by name.
"""
