"""The two targets. Each lowers the same likelihood, and adds no rule of its own."""
