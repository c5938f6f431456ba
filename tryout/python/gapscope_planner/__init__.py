"""Decides what to time and what to try, and writes each variant of the program.

It reads the profile, the survey and the user's source (program.py), asks each remedy for its edits
(remedies/), and makes them with LibCST (edits.py). It never imports the program.
"""
