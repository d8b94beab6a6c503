-- Decides who is next for a name, and tells the hosts that need to know. Needs record.lua.

local function occupy(taken, mode, limit, count)
    if taken.mode and (taken.mode ~= mode or taken.limit ~= limit) then
        mode = 'x'
    end
    taken.mode, taken.limit, taken.count = mode, limit, taken.count + count
end

-- How many more of this kind fit.
local function room(taken, mode, limit)
    if taken.mode and (mode == 'x' or taken.mode ~= mode or taken.limit ~= limit) then
        return 0
    end
    return mode == 'x' and 1 or mode == 's' and math.huge or math.max(limit - taken.count, 0)
end

-- With `sure_only`, as it would be if every lease that may be idle were given up. Host `me` has just spoken.
local function occupancy(record, sure_only, me)
    local taken = {count = 0}
    for _, hold in ipairs(record.holds) do
        if hold.count > 0 and (not sure_only or hold.host == me or hold_is_sure(hold)) then
            occupy(taken, hold.mode, hold.limit, hold.count)
        end
    end
    for _, keep in ipairs(record.keeps) do
        if not keep.attached then
            occupy(taken, keep.mode, keep.limit, 1)
        end
    end
    return taken
end

-- Walks the queue in order, setting places aside, up to the first want that does not fit. Returns how many
-- places each want before that one may have. A barrier stands for a waiter that its host has yet to enter.
local function admit(record, taken)
    local admitted, barrier = {}, math.huge
    for _, want in ipairs(record.wants) do
        local free = want.arrival <= barrier and room(taken, want.mode, want.limit) or 0
        if free == 0 then
            break
        end
        admitted[want] = math.min(free, want.count)
        occupy(taken, want.mode, want.limit, admitted[want])
        if want.barrier > 0 then
            barrier = math.min(barrier, want.barrier)
        end
    end
    return admitted
end

-- When the first waiter arrived that is blocked on a host other than this one.
local function rival_of(record, admitted, host)
    local first = math.huge
    for _, want in ipairs(record.wants) do
        if want.host ~= host then
            local since = (admitted[want] or 0) < want.count and want.arrival or want.barrier
            first = since > 0 and math.min(first, since) or first
        end
    end
    return first < math.huge and first or nil
end

-- `channel` is the prefix of the hosts' channels. `refused` says how the last PUBLISH went.
local hints = {}

-- A hint is a letter, its numbers and the name: `w` wakes, `r AGE` recalls, `t AGE` recalls for a TRY, and
-- `h BATCH TOKEN CLOCK RIVAL_AGE` hands over. It is only a short cut, so one that is refused fails nothing.
local function hint(host, news, name)
    hints.refused = type(redis.pcall('PUBLISH', hints.channel .. host, news .. ' ' .. name)) == 'table'
end

-- Wakes the hosts whose turn or verdict has come, or that would sleep past `expiry`, and recalls the leases
-- that are in their way. Each is told once. Returns true if the record has changed.
local function notify(record, admitted, name, me, expiry)
    local changed, unsure, hopeful = false, false, nil
    for _, want in ipairs(record.wants) do
        local decided = admitted[want]
        if want.hasty and not decided then
            hopeful = hopeful or admit(record, occupancy(record, true))
            decided = not hopeful[want]
            unsure = unsure or not decided
        end
        if want.host ~= me and want.recheck > 0 and (decided or want.recheck > expiry) then
            hint(want.host, 'w', name)
            want.recheck, changed = 0, true
        end
    end
    for _, hold in ipairs(record.holds) do
        local rival = hold.count > 0 and rival_of(record, admitted, hold.host)
        local ask = rival and unsure and not hold.asked and not hold_is_sure(hold)
        if ask or (rival and hold.host ~= me and (hold.told == 0 or rival < hold.told)) then
            hint(hold.host, format('%s %d', ask and 't' or 'r', math.max(now - rival, 0)), name)
            hold.told, hold.asked, changed = rival, hold.asked or ask, true
        end
    end
    return changed
end
