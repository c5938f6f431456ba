"""Usage: plan.py FOLDER patches|survey|remedies, or plan.py FOLDER combine 0+2"""

import sys

from gapscope_planner.commands import main

sys.exit(main(sys.argv[1:]))
