"""Which solution does training pick when many fit, and how do you make it pick a better one?"""
