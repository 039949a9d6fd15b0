"""The KAN `stage`: train small networks, read the `structure` from their gradients, and match their edges."""
