"""Separation of sounds that reach each microphone with delays and echoes.

`pipeline.py` lists the steps, and is the place to start reading. `detection.py` says whether a
recording needs them.
"""
