"""Methods that train several members to differ."""
