-- How much a part of the sweep has left: nothing worth hurrying for, some, or so much that it must outrun the writers.
local CLEAN, MORE, BEHIND = 1, 2, 3
