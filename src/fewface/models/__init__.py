"""The pretrained face models: their catalogue, their download, and where their files are kept."""
