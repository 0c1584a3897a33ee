// The backward passes. Each thread gathers what its own value is owed, so none adds to another's. This follows fused.cu.

enum { OF_PATCHES, OF_DEPTHWISE, OF_POOL };

// Along one axis, the window whose `tap` falls on a `position` of the input.
DEVICE unsigned covering(Sizes s, unsigned axis, unsigned position, unsigned tap) {
    if (position + s.padding[axis] < tap) return OUTSIDE;
    unsigned start = position + s.padding[axis] - tap;
    return start % s.stride[axis] == 0 && start / s.stride[axis] < s.output[axis] ? start / s.stride[axis] : OUTSIDE;
}

// Whether the input's value at `index` is the first of the largest in a pixel's window.
DEVICE bool wins(Sizes s, GLOBAL const Value *input, unsigned pixel, unsigned index) {
    Corner corner = corner_of(s, pixel);
    float own = load(input[index]);
    FOR_EACH_TAP {
        unsigned at = source(s, corner, dt, dy, dx);
        if (at == OUTSIDE) continue;
        at += index % s.channels;
        if (load(input[at]) > own || (at < index && load(input[at]) == own)) return false;
    }
    return true;
}

// The input's gradient: from that of its patches, `a`; or from the output's, with depthwise weights or a pool's input as `b`.
KERNEL(to_input) {
    if (index >= s.threads) return;
    unsigned channel = index % s.channels, place = index / s.channels, row = place / s.input[2], frame = row / s.input[1];
    unsigned taps = s.window[0] * s.window[1] * s.window[2];
    float sum = 0.0f;
    FOR_EACH_TAP {
        unsigned t = covering(s, 0, frame % s.input[0], dt), y = covering(s, 1, row % s.input[1], dy), x = covering(s, 2, place % s.input[2], dx);
        if (t == OUTSIDE || y == OUTSIDE || x == OUTSIDE) continue;
        unsigned pixel = ((frame / s.input[0] * s.output[0] + t) * s.output[1] + y) * s.output[2] + x;
        unsigned tap = (dt * s.window[1] + dy) * s.window[2] + dx;
        if (s.mode == OF_PATCHES) sum += load(a[(pixel * taps + tap) * s.channels + channel]);
        else if (s.mode == OF_DEPTHWISE) sum += load(a[pixel * s.channels + channel]) * load(b[tap * s.channels + channel]);
        else if (wins(s, b, pixel, index)) sum += load(a[pixel * s.channels + channel]);
    }
    output[index] = store(sum);
}

#define MAX_GRU_WIDTH 1024

// Back through every step of one sample for each group. `a` to `c` are as for `gru`, and `d` is the states and then their
// gradient. The output is the gradient of the input's share of the gates, and then of the state's. Counts: samples.
GROUP_KERNEL(to_gates) {
    SHARED float to_state[MAX_GRU_WIDTH];
    unsigned width = s.channels, rows = s.counts[0] * s.input[0];
    EACH_LANE {
        for (unsigned unit = lane; unit < width; unit += GROUP) to_state[unit] = 0.0f;
    }
    for (unsigned step = s.input[0]; step-- > 0;) {
        unsigned row = index / GROUP * s.input[0] + step;
        GLOBAL Value *to_given = output + row * 3 * width;
        GLOBAL Value *to_own = output + (rows + row) * 3 * width;
        EACH_LANE {
            for (unsigned unit = lane; unit < width; unit += GROUP) {
                Gates gates = gates_of(s, a + row * 3 * width, b, c, d + (step > 0 ? row - 1 : row) * width, step, unit);
                float to_next = to_state[unit] + load(d[(rows + row) * width + unit]), replaced = to_next * (1.0f - gates.update);
                float to_fresh = replaced * (1.0f - gates.fresh * gates.fresh);
                to_given[unit] = to_own[unit] = store(to_fresh * gates.reset * gates.own_fresh * (1.0f - gates.reset));
                to_given[width + unit] = to_own[width + unit] = store(replaced * gates.update * (gates.before - gates.fresh));
                to_given[2 * width + unit] = store(to_fresh);
                to_own[2 * width + unit] = store(to_fresh * gates.reset);
                to_state[unit] = to_next * gates.update;
            }
        }
        EACH_LANE {
            for (unsigned unit = lane; unit < width; unit += GROUP) {
                float sum = to_state[unit];
                for (unsigned gate = 0; gate < 3 * width; gate++) sum += load(to_own[gate]) * load(b[gate * width + unit]);
                to_state[unit] = sum;
            }
        }
    }
}
