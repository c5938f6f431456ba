"""Runs a script that a trial has edited: the interpreter would read it past every hook."""

from gapscope_trial.loading import run_as_main

run_as_main()
