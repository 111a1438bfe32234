/* The general matmul: b packed into panels, and a read where it lies. */
#include "variants/simd/matmul.h"
#include "variants/simd/typed_gemm.h"
#include "variants/simd/widened.h"

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    if (wn_spaced_but_weights(problem))
        return wn_need_dense(plan, wn_spaced_but_weights(problem));
    wn_gemm gemm = wn_matmul_gemm(problem);
    WN_TRY(wn_block_product(problem, &gemm, knobs, plan));
    return wn_add_product(problem, &gemm, &problem->inputs[WN_WEIGHTS], plan);
}

static wn_status prepare_narrow(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    if (wn_spaced_but_weights(problem))
        return wn_need_dense(plan, wn_spaced_but_weights(problem));
    wn_gemm gemm = wn_matmul_gemm(problem);
    WN_TRY(wn_choose_narrow(&gemm, knobs, plan));
    return wn_add_product(problem, &gemm, &problem->inputs[WN_WEIGHTS], plan);
}

GEMM_VARIANT(matmul_packed, "matmul", prepare);
NARROW_VARIANT(matmul_narrow, "matmul", prepare_narrow);
TYPED_GEMM_VARIANT(matmul_packed_typed, "matmul", prepare);
WIDENED_VARIANT(matmul);
