"""The stages that the studies of training dynamics share.

Their runs take milliseconds, so one stored run holds a method's whole grid for one seed.
"""
