// A workgroup's tile of a product, whose factors pass through shared memory QUADS quads of the depth at a time. The
// next ones are fetched while the last are multiplied. The shader defines QUADS first.

CONSTANT(OWN_CONSTANT + 1, TILE_ROWS);
CONSTANT(OWN_CONSTANT + 2, TILE_COLUMNS);
const int TILE_VECTORS = CEIL_DIV(TILE_COLUMNS, 4);
const int LEFT_LOADS = CEIL_DIV(TILE_ROWS * QUADS, THREADS), RIGHT_LOADS = CEIL_DIV(4 * QUADS * TILE_VECTORS, THREADS);

int batch_index, first_row, first_column;
ivec4 batch;
row own_rows[LEFT_LOADS];
uvec4 next_left[LEFT_LOADS], next_right[RIGHT_LOADS];

// The row and the quad of the left tile that a thread loads; and the row and the vector of the right one.
ivec2 left_place(int load) {
    return ivec2((load * THREADS + thread()) / QUADS, thread() % QUADS);
}

ivec2 right_place(int load) {
    return ivec2((load * THREADS + thread()) / TILE_VECTORS, thread() % TILE_VECTORS);
}

void start_tile() {
    batch_index = group();
    first_column = TILE_COLUMNS * peel(batch_index, CEIL_DIV(given.columns, TILE_COLUMNS));
    first_row = TILE_ROWS * peel(batch_index, CEIL_DIV(given.rows, TILE_ROWS));
    batch = offsets_of(batch_index);
    UNROLLED (i, LEFT_LOADS)
        own_rows[i] = row_at(batch, first_row + left_place(i).x);
}

void fetch(int first_quad) {
    const stage own = stage_at(first_quad + left_place(0).y);
    UNROLLED (i, LEFT_LOADS)
        next_left[i] = from_a(run_of(own_rows[i], own.tap), own.channel);
    UNROLLED (i, RIGHT_LOADS) {
        const ivec2 place = right_place(i);
        const stage deep = stage_at(first_quad + place.x / 4);
        next_right[i] = from_b(batch, deep.tap, deep.channel + place.x % 4, first_column + 4 * place.y);
    }
}
