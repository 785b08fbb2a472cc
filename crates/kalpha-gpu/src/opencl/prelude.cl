// The few names that kernels use beyond OpenCL C. cuda/prelude.cu says what they mean.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define GROUP_SIZE(threads) __attribute__((reqd_work_group_size(threads, 1, 1)))
#define RESIDENT_GROUPS(threads, groups) GROUP_SIZE(threads)
#define LOCAL_POINTER __local
#define INLINE static inline __attribute__((always_inline))

#define make_float2(x, y) ((float2)(x, y))
#define make_double2(x, y) ((double2)(x, y))
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))

#ifdef __NV_CL_C_VERSION
INLINE float unit_clamp(float x) { asm("cvt.sat.f32.f32 %0, %0;" : "+f"(x)); return x; }
#define quick_cos native_cos
#define quick_sin native_sin
#define quick_divide native_divide
#define quick_exp2 native_exp2
#define quick_sqrt native_sqrt
#define quick_reciprocal native_recip
#else
// The standard promises no accuracy for the native functions.
#define unit_clamp(x) clamp(x, 0.0f, 1.0f)
#define quick_cos cos
#define quick_sin sin
#define quick_divide(a, b) ((a) / (b))
#define quick_exp2 exp2
#define quick_sqrt sqrt
#define quick_reciprocal(x) (1.0f / (x))
#endif
#line 1 "kernel"
