"""The pages: views, forms, presenters and sockets."""
