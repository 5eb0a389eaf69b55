"""All that is done to suit MONAI's command line, its tools and the stock Label app."""
