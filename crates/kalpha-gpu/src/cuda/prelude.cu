// Makes the OpenCL C that kernels are written in valid CUDA. NVRTC has no headers, so there is no #include.
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long ulong;

#define __kernel extern "C" __global__
#define __global
#define __local __shared__
// Declares a pointer into local memory. With `__local`, CUDA would put the pointer itself there.
#define LOCAL_POINTER
#define __constant const
#define __private
#define restrict __restrict__
#define GROUP_SIZE(threads) __launch_bounds__(threads)
// Caps the registers so that this many groups fit on one compute unit.
#define RESIDENT_GROUPS(threads, groups) __launch_bounds__(threads, groups)
#define INLINE static __forceinline__

#define KALPHA_AXIS(vector, axis) ((axis) == 0 ? vector.x : (axis) == 1 ? vector.y : vector.z)
INLINE uint get_local_id(uint axis) { return KALPHA_AXIS(threadIdx, axis); }
INLINE uint get_group_id(uint axis) { return KALPHA_AXIS(blockIdx, axis); }
INLINE uint get_local_size(uint axis) { return KALPHA_AXIS(blockDim, axis); }
INLINE uint get_num_groups(uint axis) { return KALPHA_AXIS(gridDim, axis); }
INLINE size_t get_global_size(uint axis) { return (size_t)get_num_groups(axis) * get_local_size(axis); }
INLINE size_t get_global_id(uint axis) {
    return (size_t)get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}

#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define barrier(fence) __syncthreads()
#define atomic_add atomicAdd
#define atomic_min atomicMin
#define atomic_max atomicMax
#define atomic_inc(place) atomicAdd(place, 1)
#define mad fma
template <class T> INLINE T clamp(T value, T low, T high) { return min(max(value, low), high); }
template <class T, class S> INLINE T mix(T from, T to, S part) { return from + (to - from) * part; }
#define M_PI 3.141592653589793
#define M_PI_F 3.1415927f

#define as_float __int_as_float
#define as_int __float_as_int
#define as_double __longlong_as_double
#define as_long __double_as_longlong
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

#define KALPHA_PAIR_OPERATOR(T, S, op) \
    INLINE T operator op(T a, T b) { return make_##T(a.x op b.x, a.y op b.y); } \
    INLINE T operator op(T a, S b) { return make_##T(a.x op b, a.y op b); } \
    INLINE T operator op(S a, T b) { return make_##T(a op b.x, a op b.y); } \
    template <class B> INLINE void operator op##=(T& a, B b) { a = a op b; }
#define KALPHA_QUAD_OPERATOR(T, S, op) \
    INLINE T operator op(T a, T b) { return make_##T(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); } \
    INLINE T operator op(T a, S b) { return make_##T(a.x op b, a.y op b, a.z op b, a.w op b); } \
    INLINE T operator op(S a, T b) { return make_##T(a op b.x, a op b.y, a op b.z, a op b.w); } \
    template <class B> INLINE void operator op##=(T& a, B b) { a = a op b; }
#define KALPHA_ARITHMETIC(define, T, S) define(T, S, +) define(T, S, -) define(T, S, *) define(T, S, /) \
    INLINE T operator-(T a) { return a * (S)-1; }
KALPHA_ARITHMETIC(KALPHA_PAIR_OPERATOR, float2, float)
KALPHA_ARITHMETIC(KALPHA_PAIR_OPERATOR, double2, double)
KALPHA_ARITHMETIC(KALPHA_QUAD_OPERATOR, float4, float)

// Clamps to [0, 1].
#define unit_clamp __saturatef
// Accurate to about 1e-6 for arguments of a few units.
#define quick_cos __cosf
#define quick_sin __sinf
#define quick_divide __fdividef
INLINE float quick_exp2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
INLINE float quick_sqrt(float x) { asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
INLINE float quick_reciprocal(float x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#line 1
