"""Does distance from the prior predict how well TabICL does?"""
