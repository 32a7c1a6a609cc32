"""What stands out in a run, found with no model.

A `Sample` of episodes is described by `Feature`s: phrases, tools, stops, lengths. A `Design` says
what they are held against, such as the reward within a task, and `standing_out` keeps those that
chance can't explain. Each finder turns them into `Lead`s, which `Inquiry` counts over the whole
run. A new kind of finding is a new finder.
"""
