"""What runs inside the program during a trial. It needs nothing but the program's own packages.

The edited sources are compiled in place of the files (loading.py), with calls of ours added
(instrument.py). Those go to one of three observers, by the trial's mode:

    survey   survey.py    which loops and callables are busy, and what they are
    check    results.py   losses, parameters, samples and returned values
    time     steps.py     the clock at two steps, and then the peaks of memory (peaks.py)
"""
