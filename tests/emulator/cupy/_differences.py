"""Where CuPy 14.2 is not NumPy. Arguments arrive unwrapped: here an `np.ndarray` is a device array."""

import numpy as np

from cuda_on_cpu import INEXACT


def names(text):
    return set(text.split())


ABSENT = names("""asmatrix block bmat busday_count busday_offset busdaycalendar bytes_ character clongdouble complex256
    datetime64 datetime_as_string datetime_data einsum_path errstate flexible float128 frompyfunc fromregex geomspace
    get_include getbufsize geterr geterrcall histogram_bin_edges info insert is_busday isnat longdouble matrix matvec
    memmap nanpercentile nanquantile ndenumerate nditer nested_iters object_ polyder polydiv polyint recarray record
    setbufsize seterr seterrcall show_runtime spacing str_ test timedelta64 unstack vecdot vecmat void""")
ABSENT_METHODS = names("ctypes flat getfield resize setfield setflags to_device")
ABSENT_KEYWORDS = names("correction device initial like mean sorted stable subok where")
ABSENT_KEYWORDS_OF = {
    "argpartition": "kind order",
    "astype": "casting",
    "count_nonzero": "keepdims",
    "indices": "sparse",
    "isin": "kind",
    "lexsort": "axis",
    "partition": "kind order",
    "percentile": "weights",
    "quantile": "weights",
    "reshape": "shape",
    "take": "mode",
    "trim_zeros": "axis",
    "unpackbits": "count",
}
NEED_NO_ARRAY = names("""append arange atleast_1d atleast_2d broadcast_shapes can_cast diff empty eye frombuffer
    fromiter full hstack identity indices isdtype isscalar issubdtype linspace logspace min_scalar_type ndim ones
    promote_types result_type shape tri tril_indices triu_indices vstack zeros""")
JOINS = names("column_stack concat concatenate dstack ravel_multi_index stack")
# These take a list or a tuple after their first argument: a shape, axes, indices, or data that they upload.
TAKE_SEQUENCES = NEED_NO_ARRAY | names("""all amax amin any argpartition array_split broadcast_to count_nonzero
    empty_like expand_dims flip full_like histogram hsplit max mean median min moveaxis nanmax nanmean nanmin
    nansum ones_like pad partition percentile prod put quantile ravel_multi_index reduceat repeat reshape roll split
    squeeze std sum take tile transpose unravel_index var vsplit zeros_like""")
TAKE_NO_SCALARS = names("array_equal broadcast_arrays digitize dot intersect1d isin meshgrid outer setdiff1d union1d")
INTEGER_POSITIONS = {  # where a shape, an axis or split points go: a device array will not do, not even a 0-d one
    **dict.fromkeys(names("empty full identity indices ones zeros"), slice(1)),
    **dict.fromkeys(names("eye tri tril_indices triu_indices"), slice(3)),
    **dict.fromkeys(names("argmax argmin argpartition max mean min pad partition prod sum"), slice(1, 2)),
    **dict.fromkeys(names("array_split broadcast_to hsplit reshape split tile vsplit"), slice(1, None)),
}
KEEP_ORDER = names("asfortranarray astype copy empty empty_like full full_like ones ones_like zeros zeros_like")
BITS = "int32 int64 uint32 uint64"
AT_DTYPES = {
    "add": BITS + " float16 float32 float64",
    "subtract": "int32 uint32",
    "maximum": BITS + " float32 float64",
    "minimum": BITS + " float32 float64",
    "bitwise_and": BITS,
    "bitwise_or": BITS,
    "bitwise_xor": BITS,
}


def is_array(value):
    return isinstance(value, np.ndarray)


def holds_array(value):
    return is_array(value) or (isinstance(value, (tuple, list)) and any(map(holds_array, value)))


def check(function, name, arguments, options):
    """Refuse the argument forms that CuPy lacks."""
    if isinstance(function, np.ufunc) or name.startswith("__"):
        lacking, operands = options.keys() - {"out", "dtype", "casting"}, arguments
    else:
        lacking = options.keys() & (ABSENT_KEYWORDS | names(ABSENT_KEYWORDS_OF.get(name, "")))
        first, *operands = (
            *arguments,
            *(value for key, value in options.items() if key not in lacking),
        )
        if name not in NEED_NO_ARRAY and not all(map(is_array, first if name in JOINS else [first])):
            raise TypeError(f"cupy.{name} needs device arrays, not {first!r:.60}")
    if lacking and (name, lacking) != ("copyto", {"where"}):
        raise TypeError(f"cupy.{name} has no keyword {sorted(lacking)}")
    if name not in TAKE_SEQUENCES and any(isinstance(value, (list, tuple, range)) for value in operands):
        raise TypeError(f"cupy.{name} takes device arrays, not lists or tuples")
    if name in TAKE_NO_SCALARS and not all(map(is_array, arguments[:2])):
        raise TypeError(f"cupy.{name} takes device arrays, not scalars")
    if holds_array(
        [
            arguments[INTEGER_POSITIONS.get(name, slice(0))],
            options.get("shape"),
            options.get("axis"),
        ]
    ):
        raise TypeError("'ndarray' object cannot be interpreted as an integer")


def last_first(a, index, value):
    """A GPU writes to a repeated index in any order. Here it is the opposite of NumPy's."""
    value = np.asarray(value, a.dtype)
    if value.size > 1 and index and all(is_array(i) and i.dtype.kind in "iu" and i.ndim for i in index):
        index = np.broadcast_arrays(*index)
        spread = np.empty(index[0].shape + a.shape[len(index) :], a.dtype)
        spread[...] = value
        return tuple(map(np.flip, index)), np.flip(spread, tuple(range(index[0].ndim)))
    return index, value


def at(ufunc, a, index, value):
    if a.dtype.name not in AT_DTYPES[ufunc.__name__].split():
        raise TypeError(f"cupy.{ufunc.__name__}.at only supports {AT_DTYPES[ufunc.__name__]}")
    with np.errstate(all="ignore"):
        ufunc.at(a, *last_first(a, index, value))


# Each of these stands in for the NumPy function or method that it gets as its first argument.


def sort(function, a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    if function is np.ndarray.sort and not a.flags.c_contiguous:
        raise NotImplementedError("Sorting non-contiguous array is not supported.")
    return function(a, axis, "stable")


def searchsorted(function, a, v, side="left", sorter=None):
    if not isinstance(v, (np.ndarray, int, float)):
        raise NotImplementedError("Only python scalars or ndarrays are supported for v")
    return function(a, v, side, sorter)


def total(function, a, axis=None, dtype=None, out=None, **options):
    """A GPU adds floats in another order, so an inexact sum rounds unlike NumPy's."""
    dtype_out = np.dtype(a.dtype if dtype is None else dtype)
    if dtype_out.kind != "f" or out is not None:
        return function(a, axis, dtype, out, **options)
    return function(a, axis, np.longdouble, **options).astype(dtype_out)


def reduceat(function, a, indices, axis=0, dtype=None, out=None):
    """CuPy subtracts running totals: a huge or NaN float spoils every later run."""
    result = function(a, indices, axis, dtype, out)
    if result.dtype.kind == "f" and result.size:
        running = np.insert(np.moveaxis(a.cumsum(axis, result.dtype), axis, 0), 0, 0, axis=0)
        edges = np.append(indices, a.shape[axis])
        runs = edges[:-1] < edges[1:]
        np.moveaxis(result, axis, 0)[runs] = (running[edges[1:]] - running[edges[:-1]])[runs]
    return result


def bincount(function, x, weights=None, minlength=None):
    if weights is not None and not is_array(weights):
        raise TypeError("cupy.bincount needs a device array of weights")
    return function(np.flip(x), None if weights is None else np.flip(weights), int(minlength or 0))


def inexact(function, *arguments, **options):
    result = np.asarray(function(*arguments, **options))
    if result.dtype.kind == "f":
        np.nextafter(result, np.inf, out=result, where=result != np.rint(result))
    return result


STAND_INS = {  # by name, or by function where the method of that name is as in NumPy
    "sort": sort,
    "argsort": sort,
    "searchsorted": searchsorted,
    "reduceat": reduceat,
    "bincount": bincount,
    np.clip: lambda f, a, a_min, a_max, out=None: f(a, a_min, a_max, out),
    "item": lambda f, a: f(a),
    "take_along_axis": lambda f, a, indices, axis: f(a, indices, axis),
    **dict.fromkeys(names("allclose array_equal count_nonzero"), lambda f, *a, **k: np.asarray(f(*a, **k))),
    **dict.fromkeys(names("cumsum mean nansum sum"), total),
    **dict.fromkeys([*INEXACT, "arctan"], inexact),
}
