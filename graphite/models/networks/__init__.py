"""The torch side of the neural models.

Every tensor has a leading axis of members: copies of one network that start alike, see the same
batches and differ only in λ. Training them together costs far less than training them in turn.
"""
