"""The fluent writer: a pretrained language model with the paper's object memory."""
