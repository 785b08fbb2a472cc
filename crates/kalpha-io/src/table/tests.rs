use super::*;

fn values(text: &str, subject: Subject) -> Vec<f64> {
    Table::parse(text, subject).unwrap_or_else(|problem| panic!("{text:?}: {problem}")).values
}

fn refusal(text: &str, subject: Subject) -> String {
    Table::parse(text, subject).err().unwrap_or_else(|| panic!("{text:?} was read"))
}

#[test]
fn a_list_is_read_however_it_is_saved() {
    for text in [
        "-1.5\n0\n22.25\n",
        "Scan 12\r\n\r\n\"angle\"\r\n −1,5;\r\n0\r\n\r\n22,25",
        "-1.5,0,22.25",
        "-1,5; 0; 22,25",
        "# theta\r-1.5° # first\r+0\r2.225E1\r",
        "-1,5\t0\t22,25\n",
        "Angle, deg\n-1,5\n0,0\n22,25",
        "\"-1,5\"\n\"0\"\n\"22,25\"",
    ] {
        assert_eq!(values(text, Subject::Angles), [-1.5, 0.0, 22.25], "{text}");
    }
    assert_eq!(values("0,60,120", Subject::Angles), [0.0, 60.0, 120.0]);
    assert_eq!(values("angle\n0,5\n1,5\n2,5", Subject::Angles), [0.5, 1.5, 2.5]);
}

#[test]
fn the_column_that_its_title_names_is_taken() {
    for text in [
        "angle,exposure_ms\n0,50\n1,50\n2,50",
        "index\tangle [deg]\ttime\n1\t0.0\t9\n2\t1.0\t9\n3\t2.0\t9",
        "# Frame RotationAngle (deg) time [s]\n7 0 9\n8 1 9\n9 2 9",
        "Beamline log, 2024\n\nfile;Theta;theta_error;;\na 1.tif;0,0;3;;\na 2.tif;1,0;3;;\n;;;;\na 3.tif;2,0;3;;",
        ",angle\n5,0\n6,1\n7,2",
        "Frame #,\"Angle, measured\",note\n5,\"0,0\",\"a, b\"\n6,\"1,0\",\n7,\"2,0\",c",
        "time,theta\ns,deg\n5,0\n6,1\n7,2",
        "time,theta\n-,-\n5,0\n6,1\n7,2",
        "index,rotation_position\n5,0\n6,1\n7,2",
        "tilt,rot_position\n5,0\n6,1\n7,2",
        "tilt_angle,sample_rotation\n5,0\n6,1\n7,2",
        "x_position,tilt\n5,0\n6,1\n7,2",
        "angle_set,angle\n5,0\n6,1\n7,2",
    ] {
        assert_eq!(values(text, Subject::Angles), [0.0, 1.0, 2.0], "{text}");
    }
    let log = "time_ms,counts,image_key,frame_count\n10,900,1,1\n20,\"1,800.5\",0,2";
    assert_eq!(values(log, Subject::Monitor), [900.0, 1800.5]);
    assert_eq!(values(log, Subject::Keys), [1.0, 0.0]);
}

#[test]
fn vectors_go_by_their_titles_or_else_by_their_order() {
    let in_order: Vec<_> = (1..=12).map(f64::from).collect();
    assert_eq!(values("1 2 3 4 5 6 7 8 9 10 11 12", Subject::Vectors), in_order);
    let titled = "view,dX,dY,dZ,srcX,srcY,srcZ,u_x,u_y,u_z,v_x,v_y,v_z\n0,4,5,6,1,2,3,7,8,9,10,11,12";
    assert_eq!(values(titled, Subject::Vectors), in_order);
    assert!(refusal(&titled.replace("dX", "dX (mm)"), Subject::Vectors).contains("in voxels"));
    assert!(refusal("1 2 3", Subject::Vectors).contains("line 1 has 3 entries"));
}

#[test]
fn the_unit_is_that_of_the_chosen_column() {
    for (text, unit) in [
        ("Theta (Radians)\n0\n1", Some("rad")),
        ("theta (mrad)\n0\n1", Some("mrad")),
        ("angle/°\n0\n1", Some("deg")),
        ("pitch_mrad,angle\n0,0\n1,1", None),
        ("# in radians\nframe,angle\n0,0\n1,1", Some("rad")),
        ("# converted from rad\nangle_deg\n0\n1", Some("deg")),
        ("# angles from rad to deg\n0\n1", Some("deg or rad")),
        ("angle_gon\n0\n1", Some("gon")),
        ("angle_grad\n0\n1", Some("grad")),
        ("samrot (mrad)\n0\n1", Some("mrad")),
        ("Angle, rad\n0\n1", Some("rad")),
        ("index,angle (0-180 deg)\n0,0\n1,1", Some("deg")),
        ("theta [steps]\n0\n1", Some("steps")),
    ] {
        assert_eq!(Table::parse(text, Subject::Angles).unwrap().unit.as_deref(), unit, "{text}");
    }
}

#[test]
fn what_could_be_misread_is_refused() {
    for (text, expected) in [
        ("0 0.0\n1 0.5", "line 1 has 2 entries"),
        ("0,0\n1,15\n2,30", "may be decimal"),
        ("0,50\n1,50\n2,50", "may be decimal"),
        ("a,b\n0,1\n1,5", "`a`, `b`, and none names the angles"),
        ("theta,phi\n0,1\n1,5", "`theta` or in `phi`"),
        ("frame,angle\n0,1\n1,5,5", "line 3 has 3 entries"),
        ("frame,angle\n0,1\n1,", "line 3 has ``"),
        ("0\n1\n2x\n3", "line 3 has `2x`"),
        ("0.5x\n1", "line 1 has `0.5x`"),
        ("0\nnan", "line 2"),
        ("0\n#N/A\n2", "line 2"),
        ("frame,angle\n0,1\n1,5\nTotal,6", "line 4 sums up"),
        ("index\n0\n1", "only the column `index`"),
        ("angle\n", "no angles"),
    ] {
        assert!(refusal(text, Subject::Angles).contains(expected), "{text}");
    }
    assert!(refusal("998\n1,002", Subject::Monitor).contains("group thousands"));
    assert!(!refusal("1\nx", Subject::Monitor).contains("angle"));
}

#[test]
fn a_comment_gives_the_unit_only_where_it_plainly_states_that_of_the_column() {
    for (comment, unit) in [
        ("angles in radians", Some("rad")),
        ("theta (rad)", Some("rad")),
        ("units: deg", Some("deg")),
        ("900 projection angles in mrad, wobble 5 urad", Some("mrad")),
        ("angles of the goniometer in mrad", Some("deg or mrad")),
        ("convergence semi-angle 10 mrad", None),
        ("convergence angle (mrad): 10", None),
        ("stage wobble < 5 urad", None),
        ("stage wobble in urad", None),
        ("tilt: 0.1 mrad", None),
        ("angles in 0.1 deg steps", None),
        ("2 turns", None),
        ("0.5 turns", None),
        ("converted from rad", None),
    ] {
        for table in ["0\n1", "angle\n0\n1", "index,angle\n0,0\n1,1"] {
            let text = format!("# {comment}\n{table}");
            assert_eq!(Table::parse(&text, Subject::Angles).unwrap().unit.as_deref(), unit, "{text}");
        }
    }
    let of_other_column = "# tilt in mrad\ntilt,rotation\n0,0\n1,1";
    assert_eq!(Table::parse(of_other_column, Subject::Angles).unwrap().unit, None);
}

#[test]
fn angles_with_a_factor_are_refused() {
    for title in [
        "angle (0.1 deg)",
        "angle [1e-3 deg]",
        "angle (10^-3 rad)",
        "angle (1/100°)",
        "angle_0.01deg",
        "angle (deg x 10)",
        "angle*100",
        "angle in units of 0.1 deg",
    ] {
        for text in [format!("{title}\n0\n1"), format!("index,{title}\n0,0\n1,1")] {
            assert!(refusal(&text, Subject::Angles).contains("with a factor"), "{text}");
        }
    }
}
