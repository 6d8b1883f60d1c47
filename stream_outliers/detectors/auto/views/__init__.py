"""Cheap measures of how odd a field is. None has a threshold, and none decides anything.

A module keeps its `STATE` in the field's record, and tells what it measured with `report`. It
has some of three kernels: `look` sees a value and changes nothing, `learn` takes it in, and
`end_stride` does the costly work once in `STRIDE` values.
"""
