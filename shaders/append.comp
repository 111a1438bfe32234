#version 450
// Writes new tokens into a cache, after those that it holds. They stand where attention has its queries.

#include "attention.glsl"

void run() {
    const int token = start_head(1);
    if (held > given.keys - given.queries) {
        fail();
        return;
    }
    for (int quad = thread(); 4 * quad < given.depth; quad += THREADS)
        STORE4(y, offset_in(4, held + token, 4 * quad), given.steps[4].w, given.depth - 4 * quad,
               query_quad(token, quad));
}
