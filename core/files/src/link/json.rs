//! The parts of a link's JSON that serde can't derive.

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A param's value is a bare number or boolean.
pub mod params {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use tintype_ir::arguments::ParamValue;

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Bare {
        Bool(bool),
        Signed(i64),
        Unsigned(u64),
        Number(f64),
    }

    type Params = BTreeMap<String, ParamValue>;

    pub fn serialize<S: Serializer>(params: &Params, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(params.iter().filter_map(|(name, &value)| match value {
            ParamValue::Bool(value) => Some((name, Bare::Bool(value))),
            ParamValue::Integer(value) => {
                let exact = value.try_into().map(Bare::Signed).or_else(|_| value.try_into().map(Bare::Unsigned));
                Some((name, exact.unwrap_or(Bare::Number(value as f64))))
            }
            // JSON has no infinity and no NaN, and no param takes them.
            ParamValue::Number(value) => value.is_finite().then_some((name, Bare::Number(value))),
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Params, D::Error> {
        let params = BTreeMap::<String, Bare>::deserialize(deserializer)?.into_iter().map(|(name, bare)| match bare {
            Bare::Bool(value) => (name, ParamValue::Bool(value)),
            Bare::Signed(value) => (name, ParamValue::integer(value.into())),
            Bare::Unsigned(value) => (name, ParamValue::integer(value.into())),
            Bare::Number(value) => (name, ParamValue::Number(value)),
        });
        Ok(params.collect())
    }
}

/// For the view's numbers. One that isn't finite is dropped, so that it breaks neither the JSON nor the viewer.
pub mod finite {
    use serde::{Deserialize, Deserializer};

    pub trait Numbers {
        fn are_finite(&self) -> bool;
    }

    impl Numbers for f32 {
        fn are_finite(&self) -> bool {
            self.is_finite()
        }
    }

    impl Numbers for [f32; 2] {
        fn are_finite(&self) -> bool {
            self.iter().all(Numbers::are_finite)
        }
    }

    pub fn is_absent<T: Numbers>(value: &Option<T>) -> bool {
        !value.as_ref().is_some_and(T::are_finite)
    }

    pub fn read<'de, D: Deserializer<'de>, T: Numbers + Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
        Ok(Option::deserialize(from)?.filter(T::are_finite))
    }
}
