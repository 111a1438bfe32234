/* Streams speech through the GTCRN denoiser, 16 ms at a time, and feeds the model's state back into it:
 *
 *     ffmpeg -i noisy.wav -f s16le -ar 16000 -ac 1 - | denoise gtcrn.onnx [device.wtab] > clean.raw
 *
 * Both streams are 16-bit mono samples at 16 kHz. The model takes a frame's spectrum and three caches, and gives the
 * same four. The Fourier transforms are Winnow's plans too. Nothing is allocated after the second frame. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winnow/winnow.h>

enum { FRAME = 512, HOP = FRAME / 2, BINS = FRAME / 2 + 1, PORTS = 4 };

typedef struct denoiser {
    wn_table *table;
    wn_context *context;
    wn_model *model;
    wn_program *program;
    wn_plan *forward, *inverse;
    void *scratch, *zeros;
    const void *inputs[PORTS];
    float window[FRAME], heard[FRAME], spectrum[BINS][2];
    float pending[HOP]; /* the second half of the last frame, which the next one adds to */
    bool started;
    wn_error error;
} denoiser;

static bool give_up(denoiser *self, const char *message) {
    snprintf(self->error.message, sizeof self->error.message, "%s", message);
    return false;
}

static bool plan(denoiser *self, const char *text, wn_plan **made) {
    wn_problem *problem;
    const bool planned = wn_problem_parse(self->context, text, &problem, &self->error) == WN_OK &&
                         wn_plan_create(self->context, problem, NULL, made, &self->error) == WN_OK;
    wn_problem_destroy(problem);
    return planned;
}

/* The elements of the largest input, or 0 if this is not the model that we expect. */
static size_t largest_input(const denoiser *self) {
    if (wn_model_input_count(self->model) != PORTS || wn_model_output_count(self->model) != PORTS ||
        wn_shape_elements(&wn_program_input(self->program, 0)->shape) != sizeof self->spectrum / sizeof(float))
        return 0;
    int64_t largest = 0;
    for (size_t i = 0; i < PORTS; i++) {
        const wn_tensor_info *input = wn_program_input(self->program, i), *output = wn_program_output(self->program, i);
        const int64_t count = wn_shape_elements(&input->shape);
        if (input->dtype != WN_F32 || output->dtype != WN_F32 || wn_shape_elements(&output->shape) != count)
            return 0;
        largest = count > largest ? count : largest;
    }
    return (size_t)largest;
}

static bool start(denoiser *self, const char *model_path, const char *table_path) {
    if (table_path && wn_table_open(NULL, table_path, &self->table, &self->error) != WN_OK)
        return false;
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.table = self->table;
    options.threads = 1;
    if (wn_context_create(&options, &self->context, &self->error) != WN_OK ||
        wn_model_open(self->context, model_path, &self->model, &self->error) != WN_OK ||
        wn_program_create(self->model, NULL, &self->program, &self->error) != WN_OK ||
        !plan(self, "rfft2d f32[1,1,512]", &self->forward) ||
        !plan(self, "fft2d f32[1,1,512] f32[1,1,512] inverse=1", &self->inverse))
        return false;
    const size_t largest = largest_input(self);
    if (!largest)
        return give_up(self, "the model is not GTCRN's streaming form");
    self->scratch = malloc(wn_plan_scratch_size(self->forward) + wn_plan_scratch_size(self->inverse) + 1);
    self->zeros = calloc(largest, sizeof(float));
    if (!self->scratch || !self->zeros)
        return give_up(self, "out of memory");
    for (size_t i = 0; i < PORTS; i++)
        self->inputs[i] = i ? self->zeros : self->spectrum;
    for (int i = 0; i < FRAME; i++)
        self->window[i] = (float)sin(acos(-1) * i / FRAME); /* the square root of Hann's */
    return true;
}

/* Takes a hop of samples, and replaces it by the hop before, cleaned. */
static bool process(denoiser *self, int16_t samples[HOP]) {
    float frame[FRAME], real[FRAME], imaginary[FRAME], unused[FRAME];
    memmove(self->heard, self->heard + HOP, sizeof(float[HOP]));
    for (int i = 0; i < HOP; i++)
        self->heard[HOP + i] = (float)samples[i] / 32768;
    /* As in training, what came before the stream is its mirror image. */
    for (int i = 1; i < HOP && !self->started; i++)
        self->heard[HOP - i] = self->heard[HOP + i];
    self->started = true;
    for (int i = 0; i < FRAME; i++)
        frame[i] = self->heard[i] * self->window[i];
    if (wn_plan_run(self->forward, (const void *[]){frame}, (void *[]){real, imaginary}, self->scratch, &self->error))
        return false;
    for (int i = 0; i < BINS; i++)
        memcpy(self->spectrum[i], (float[]){real[i], imaginary[i]}, sizeof self->spectrum[i]);

    /* A result may be an input of the next run, so the state is never copied. */
    if (wn_program_run(self->program, self->inputs, NULL, &self->error) != WN_OK)
        return false;
    for (size_t i = 1; i < PORTS; i++)
        self->inputs[i] = wn_program_result(self->program, i)->data;

    const float(*clean)[2] = (const float(*)[2])wn_program_result(self->program, 0)->data;
    for (int i = 0; i < FRAME; i++) {
        real[i] = clean[i < BINS ? i : FRAME - i][0];
        imaginary[i] = i < BINS ? clean[i][1] : -clean[FRAME - i][1];
    }
    if (wn_plan_run(self->inverse, (const void *[]){real, imaginary}, (void *[]){frame, unused}, self->scratch,
                    &self->error))
        return false;
    for (int i = 0; i < HOP; i++) {
        const float sample = (self->pending[i] + frame[i] * self->window[i]) * (32768.0F / FRAME);
        samples[i] = (int16_t)lrintf(fmaxf(fminf(sample, INT16_MAX), INT16_MIN));
        self->pending[i] = frame[HOP + i] * self->window[HOP + i];
    }
    return true;
}

/* The output lags by a hop, so a last hop of silence pushes the end of it out. */
static bool stream(denoiser *self) {
    size_t owed = 0;
    do {
        int16_t samples[HOP] = {0};
        const size_t count = fread(samples, sizeof *samples, HOP, stdin);
        if (!process(self, samples))
            return false;
        if (ferror(stdin) || fwrite(samples, sizeof *samples, owed, stdout) != owed || fflush(stdout) != 0)
            return give_up(self, "cannot read or write the samples");
        owed = count;
    } while (owed > 0);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fprintf(stderr, "usage: denoise MODEL [TABLE] < NOISY.raw > CLEAN.raw\n");
        return 2;
    }
    denoiser self = {0};
    const bool done = start(&self, argv[1], argv[2]) && stream(&self);
    fprintf(stderr, "denoise: %s\n", done ? wn_context_table_status(self.context)->reason : self.error.message);

    free(self.zeros);
    free(self.scratch);
    wn_plan_destroy(self.inverse);
    wn_plan_destroy(self.forward);
    wn_program_destroy(self.program);
    wn_model_close(self.model);
    wn_context_destroy(self.context);
    wn_table_close(self.table);
    return done ? 0 : 1;
}
