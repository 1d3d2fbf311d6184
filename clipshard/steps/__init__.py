"""A build's steps, as plain functions: plan, extract and publish. The transforms put them into a Beam graph."""
