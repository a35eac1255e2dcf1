"""Layers, the UNet and the weights file that the models trained by dcpp share."""
