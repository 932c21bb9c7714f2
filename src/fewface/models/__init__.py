"""The pretrained face models that fewface knows, and where their files lie."""
