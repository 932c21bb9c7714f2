"""The inputs, which turn faces into feature vectors. Each kind of input has one module."""
